// Where `inspect` breaks its lines. The numbers are those that give Node's output.

const LINE_WIDTH = 80;
/** An object goes on one line only if it has fewer levels than this inside it. */
const INNER_LEVELS = 3;
const SEPARATOR = ', '.length;

/** Sets the items of a long array out in columns, if they are short and alike. `extra` is 1 if the last says "more". */
export function inColumns(items, extra, indent, alignRight) {
  const cells = items.slice(0, items.length - extra);
  const total = cells.reduce((sum, cell) => sum + cell.length + SEPARATOR, 0);
  const widest = Math.max(...cells.map(cell => cell.length)) + SEPARATOR;
  if (widest * 3 + indent >= LINE_WIDTH || (total / widest <= 5 && widest > 6 + SEPARATOR)) return items;

  // The block is to be about square, where a character is 2.5 times as high as it is wide.
  const typical = Math.max(widest - 3 - Math.sqrt(widest - total / items.length), 1);
  const square = Math.round(Math.sqrt(2.5 * typical * cells.length) / typical);
  const count = Math.min(square, Math.floor((LINE_WIDTH - indent) / widest), 4 * INNER_LEVELS);
  if (count <= 1) return items;

  const widths = Array(count).fill(0);
  cells.forEach((cell, index) => (widths[index % count] = Math.max(widths[index % count], cell.length)));
  const rows = [];
  for (let start = 0; start < cells.length; start += count) {
    const row = cells.slice(start, start + count);
    const padded = (cell, column) => (alignRight ? cell.padStart(widths[column]) : cell) + (column < row.length - 1 ? ', ' : '');
    rows.push(row.map((cell, column) => padded(cell, column).padEnd(column < row.length - 1 ? widths[column] + SEPARATOR : 0)).join(''));
  }
  return [...rows, ...items.slice(cells.length)];
}

/** `levels` is how deep the last object inside it went. */
export function enclose(opening, items, closing, indent, levels) {
  const width = items.reduce((sum, item) => sum + item.length + SEPARATOR, indent + opening.length + 10);
  if (levels < INNER_LEVELS && width <= LINE_WIDTH && ![opening, ...items].some(text => text.includes('\n'))) {
    return `${opening} ${items.join(', ')} ${closing}`;
  }
  const newLine = `\n${' '.repeat(indent)}`;
  return `${opening}${newLine}  ${items.join(`,${newLine}  `)}${newLine}${closing}`;
}

/** A long text with line breaks is shown as a sum of its lines. */
export function linesOf(text, indent) {
  return text.length > 16 && text.length > LINE_WIDTH - indent - 4 ? text.split(/(?<=\n)/) : [text];
}
