/** A query's notes, and then its grids: each a caption, a header and rows of cells between bars. */
export function QueryResult({ text }: { text: string }) {
  const [notes = "", ...grids] = text.split("\n\n");
  return (
    <>
      <p className="query-notes">{notes}</p>
      {grids.map((grid, index) => (
        <Grid key={index} lines={grid.split("\n")} />
      ))}
    </>
  );
}

function Grid({ lines: [caption, header, ...rows] }: { lines: string[] }) {
  if (header === undefined) return <p className="query-notes">{caption}</p>;
  return (
    <div className="query-grid" role="region" aria-label={caption} tabIndex={0}>
      <table>
        <caption>{caption}</caption>
        <thead>
          <tr>
            {cells(header).map((name, index) => (
              <th key={index} dir="auto">
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, place) => (
            <tr key={place}>
              {cells(row).map((cell, index) => (
                <td key={index} dir="auto">
                  {cell}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function cells(row: string): string[] {
  return row.split(/(?<!\\)\|/).map((cell) => cell.trim().replaceAll("\\|", "|"));
}
