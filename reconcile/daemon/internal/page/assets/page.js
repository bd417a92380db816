// The server draws the page. This asks for it again and again, and changes only what differs,
// so that the scroll position, the focus, a selection and opened entries all stay.

const interval = 2000;
const patience = 8000;

const page = document.getElementById("page");
const lost = document.getElementById("lost");
let timer, request;

function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  // "open" is the reader's.
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}

// Children are paired by their IDs, and those without one by their kind and order.
function patchChildren(old, fresh) {
  const spare = Map.groupBy(old.childNodes, keyOf);
  const pairs = [...fresh.childNodes].map((child) => [spare.get(keyOf(child))?.shift(), child]);
  for (const unpaired of spare.values()) unpaired.forEach((child) => child.remove());
  let next = old.firstChild;
  for (const [kept, child] of pairs) {
    if (kept) patch(kept, child);
    // Text gives way, since an element that is moved loses the focus.
    while (kept instanceof Element && next instanceof Text) {
      const text = next;
      next = next.nextSibling;
      text.remove();
    }
    if (kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? child, next);
  }
}

function keyOf(node) {
  return `${node.nodeName}#${node.id ?? ""}`;
}

function show(status, answer) {
  const fresh = status === 200 && answer?.getElementById("page");
  if (fresh) {
    patch(page, fresh);
    document.title = answer.title;
  } else {
    const cause = [401, 403].includes(status) ? "Keelson no longer lets this page in; reload it to log in." : "Keelson cannot be reached; trying again.";
    const text = `${cause} What you see is from ${page.dataset.time}.`;
    if (lost.textContent !== text) lost.textContent = text;
    document.title = "Not connected · Keelson";
  }
  lost.hidden = Boolean(fresh);
}

// Unlike fetch, XMLHttpRequest gives a document, so no text is ever turned into markup here.
function refresh() {
  clearTimeout(timer);
  request?.abort();
  if (document.hidden) return;
  const sent = (request = new XMLHttpRequest());
  sent.open("GET", location.origin + location.pathname + location.search);
  sent.responseType = "document";
  sent.overrideMimeType("text/html");
  sent.timeout = patience;
  sent.onload = sent.onerror = sent.ontimeout = () => {
    timer = setTimeout(refresh, interval);
    show(sent.status, sent.response);
  };
  sent.send();
}

function find(event) {
  event.preventDefault();
  const fields = [...new FormData(document.getElementById("filter"))].filter(([, value]) => value);
  const address = new URL(document.URL);
  address.search = new URLSearchParams(fields);
  history.replaceState(null, "", address);
  refresh();
}

page.addEventListener("input", find);
page.addEventListener("submit", find);
document.addEventListener("visibilitychange", refresh);
timer = setTimeout(refresh, interval);
