// Reports the click on a tracked link, and goes on to the item without waiting for an answer.

function open() {
  navigator.sendBeacon(location.pathname);
  const onward = document.getElementById("onward");
  if (onward) location.replace(onward.href);
}

// A browser may load a page ahead of a click that never comes.
if (document.prerendering) document.addEventListener("prerenderingchange", open);
else open();
