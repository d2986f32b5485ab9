// The panel takes the theme that the person chose in the chat. Unfold reads it after this.
try {
  const base = new URL("../../..", document.currentScript.src).pathname;
  const theme = localStorage.getItem(`hearth:${base}:theme`) ?? "auto";
  localStorage.setItem("adminTheme", JSON.stringify(theme));
} catch (error) {
  console.warn("The chat's theme could not be read.", error);
}

// A button with data-copy="ID" copies that element's text.
document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-copy]");
  if (!button) return;
  const source = document.getElementById(button.dataset.copy);
  getSelection().selectAllChildren(source);
  // The clipboard API is missing on plain http, which a team's own network often is.
  if (navigator.clipboard) await navigator.clipboard.writeText(source.textContent);
  else document.execCommand("copy");
  button.textContent = "Copied";
});

// A double click sends a form once. One that starts a download stays on screen, and can go again.
const RESEND_AFTER_MS = 3000;
const sentAt = new WeakMap();
document.addEventListener("submit", (event) => {
  if (event.defaultPrevented) return;
  const button = event.submitter ?? event.target;
  if (event.timeStamp - sentAt.get(button) < RESEND_AFTER_MS) event.preventDefault();
  else sentAt.set(button, event.timeStamp);
});

// A secret that came back with its form is sealed, so typing replaces all of it.
document.addEventListener("focusin", ({ target }) => {
  if (target.type === "password" && target.defaultValue) target.select();
});
