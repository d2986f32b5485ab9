/** A passage in parts, alternately plain and quoted, which join into the passage again. */
export function splitAtQuotes(text: string, quotes: string[]): string[] {
  const spans = quotes
    .map((quote) => ({ start: text.indexOf(quote), length: quote.length }))
    .filter(({ start, length }) => start >= 0 && length > 0)
    .sort((a, b) => a.start - b.start);
  const edges = [0];
  for (const { start, length } of spans) {
    const end = edges.at(-1) ?? 0;
    const adjoins = edges.length > 1 && !text.slice(end, start).trim();
    if (adjoins) edges[edges.length - 1] = Math.max(end, start + length);
    else edges.push(start, start + length);
  }
  return edges.map((edge, index) => text.slice(edge, edges[index + 1]));
}
