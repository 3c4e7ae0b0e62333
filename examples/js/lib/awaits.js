// Finds the operand of each `await`. The engine has no hook for one, and its function is off the stack by
// the time that it waits, so the only way to its line is through the source.

const SPACE = /(?:\s|\/\/.*|\/\*[^]*?\*\/)*/y;
const WORD = /\.?\d(?:[eE][+-]|[\w.])*|[\p{ID_Continue}$#\\]+/uy;
const STRING = /'(?:\\\r\n|\\[^]|[^'\\\n])*'|"(?:\\\r\n|\\[^]|[^"\\\n])*"/y;
const TEMPLATE_PART = /[`}](?:\\[^]|\$(?!\{)|[^`\\$])*(?:`|\$\{)/y;
const REGEXP = /\/(?:\\.|\[(?:\\.|[^\]\\\n])*\]|[^/\\[\n])+\/\w*/y;
const PUNCTUATION = /\+\+|--|\?\.(?!\d)|\.\.\.|[^]/y;

const PREFIXES = new Set(['!', '-', '+', '~', '++', '--', 'await', 'delete', 'new', 'typeof', 'void']);
const BEFORE_EXPRESSIONS = new Set([...PREFIXES, 'case', 'do', 'else', 'in', 'instanceof', 'of', 'return', 'throw', 'yield']);
const BEFORE_CONDITIONS = new Set(['await', 'for', 'if', 'while', 'with']);
/** Words after which `await` is a name, or whose expressions need a parser. */
const NO_OPERANDS = new Set(['async', 'class', 'function', 'in', 'instanceof', 'of', 'using']);

/** A token that opens a bracket or a template has the index of the token that closes it, as `last`. */
function tokensOf(source) {
  const [tokens, open] = [[], []];
  let [at, line] = [0, 1];
  const take = pattern => {
    pattern.lastIndex = at;
    const text = pattern.exec(source)?.[0];
    if (text) [at, line] = [at + text.length, line + text.split('\n').length - 1];
    return text;
  };
  for (take(SPACE); at < source.length; take(SPACE)) {
    const [before, token] = [tokens.at(-1), { line, last: tokens.length }];
    const isTemplate = source[at] === '`' || (source[at] === '}' && open.at(-1)?.text.startsWith('`'));
    const value = (isTemplate && take(TEMPLATE_PART)) || take(WORD) || take(STRING) || (!before?.endsValue && take(REGEXP));
    const text = value || take(PUNCTUATION);
    const opens = isTemplate ? text.endsWith('${') : ['(', '[', '{'].includes(text);
    const closes = isTemplate ? text.startsWith('}') : [')', ']', '}'].includes(text);
    const opener = closes && !opens ? open.pop() : undefined;
    if (opener) opener.last = tokens.length;
    if (opens && !closes) open.push(token);
    // A slash divides after a value, and begins a regular expression after anything else.
    const isKeyword = before?.text !== '.' && BEFORE_EXPRESSIONS.has(text);
    const isCondition = BEFORE_CONDITIONS.has(before?.text) && (before.text !== 'await' || tokens.at(-2)?.text === 'for');
    const endsValue = opener ? !opener.isCondition && text !== '}' : !opens && (value ? !isKeyword : text === '++' || text === '--');
    tokens.push(Object.assign(token, { text, end: at, isCondition, endsValue, beginsValue: !closes && (opens || Boolean(value)) }));
  }
  return tokens;
}

/** The last token of the unary expression that begins at `index`, if one does. */
function endOfOperand(tokens, index) {
  while (PREFIXES.has(tokens[index]?.text)) index++;
  if (!tokens[index]?.beginsValue || NO_OPERANDS.has(tokens[index].text)) return undefined;
  for (index = tokens[index].last; ;) {
    const next = tokens[index + 1];
    if (/^[([`]/.test(next?.text)) index = next.last;
    else if (next?.text === '.' || next?.text === '?.') index = tokens[index + 2]?.last ?? index + 1;
    else return (next?.text === '++' || next?.text === '--') && next.line === tokens[index].line ? next : tokens[index];
  }
}

/** Makes `await x` into `await NAME(LINE, x)`. Every line keeps its number. */
export function wrapAwaits(source, name) {
  const tokens = tokensOf(source);
  const insertions = tokens.flatMap((token, index) => {
    if (token.text !== 'await' || ['.', '?.', 'for', 'function'].includes(tokens[index - 1]?.text)) return [];
    const isMethod = tokens[index + 1]?.text === '(' && tokens[tokens[index + 1].last + 1]?.text === '{';
    const last = !isMethod && endOfOperand(tokens, index + 1);
    return last ? [[token.end, ` ${name}(${token.line}, `], [last.end, ')']] : [];
  });
  insertions.sort(([a], [b]) => a - b);
  return insertions.map(([at, text], index) => source.slice(insertions[index - 1]?.[0], at) + text).join('')
    + source.slice(insertions.at(-1)?.[0]);
}
