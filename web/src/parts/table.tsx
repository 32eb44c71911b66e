import type { ComponentChildren } from "preact";

/** A heading, what a row has under it, and the class of its cells. */
export type Column<Row> = [string, (row: Row) => ComponentChildren, ("figure" | "prose")?];

export function Table<Row>({
  label,
  rows,
  columns,
}: {
  label: string;
  rows: Row[];
  columns: (Column<Row> | false)[];
}) {
  const shown = columns.filter((column) => column !== false);
  return (
    <div class="scroll">
      <table aria-label={label}>
        <thead>
          <tr>
            {shown.map(([heading, , kind]) => (
              <th key={heading} class={kind}>
                {heading}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, at) => (
            <tr key={at}>
              {shown.map(([heading, cell, kind]) => (
                <td key={heading} class={kind}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
