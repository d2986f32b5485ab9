import { expect, test } from "vitest";
import { splitAtQuotes } from "./quotes";

test("quotes that overlap or adjoin make one mark, and one that is absent makes none", () => {
  const quotes = ["Four.", "One. Two", "Two.", "Three.", "Nine.", ""];
  expect(splitAtQuotes("One. Two. Three. So: Four. End", quotes)).toEqual([
    "",
    "One. Two. Three.",
    " So: ",
    "Four.",
    " End",
  ]);
});
