// Keeps the dashboard live. The service draws the plots, so this only swaps them in.

const PAUSE_MS = 2000;
const status = document.getElementById("status");

async function refresh() {
  const response = await fetch(location.href);
  if (response.status === 401) return location.reload();
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("queries");
  const shown = document.getElementById("queries");
  if (fresh.innerHTML !== shown.innerHTML) shown.replaceWith(fresh);
}

while (true) {
  await new Promise((resume) => setTimeout(resume, PAUSE_MS));
  if (document.hidden) continue;
  status.textContent = await refresh().then(() => "", () => "The service is not answering, so this is out of date.");
}
