import katex from "katex";
import "katex/dist/katex.min.css";

export function typeset(element: HTMLElement): void {
  const html = katex.renderToString(element.textContent, {
    displayMode: element.classList.contains("display"),
    throwOnError: false,
    errorColor: "inherit",
    strict: "ignore",
    maxSize: 20,
  });
  // The content security policy forbids style attributes but allows styles set by script.
  element.innerHTML = html.replaceAll(' style="', ' data-style="');
  for (const styled of element.querySelectorAll<HTMLElement>("[data-style]")) {
    styled.style.cssText = styled.dataset.style ?? "";
  }
}
