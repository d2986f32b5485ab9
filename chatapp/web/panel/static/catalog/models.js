// Keeps the list current. It is replaced only when it has changed, so that focus stays put.
const list = document.getElementById("models");
let shown;

async function refresh() {
  try {
    const response = document.hidden ? null : await fetch(list.dataset.url, { redirect: "error" });
    const rows = response?.ok ? await response.text() : shown;
    if (rows !== shown) list.innerHTML = shown = rows;
  } catch (error) {
    console.warn("The models could not be refreshed.", error);
  }
  setTimeout(refresh, list.querySelector(".downloading, .waiting, .loading") ? 700 : 4000);
}

setTimeout(refresh, 700);
