// Keeps the dashboard live. The service draws the plots, so this only swaps them in.

const PAUSE_MS = 2000;
const PATIENCE_MS = 6000; // A hung service accepts the connection and then says nothing.
const stale = document.getElementById("stale");
let answered = new Date();

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (response.status === 401) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("queries");
  const shown = document.getElementById("queries");
  if (fresh.innerHTML !== shown.innerHTML) shown.replaceWith(fresh);
  answered = new Date();
}

while (true) {
  await new Promise((resume) => setTimeout(resume, PAUSE_MS));
  if (document.hidden) continue;
  const warning = `The service is not answering. These figures are from ${answered.toLocaleTimeString()}.`;
  const text = await refresh().then(() => "", () => warning);
  if (stale.textContent !== text) stale.textContent = text;
}
