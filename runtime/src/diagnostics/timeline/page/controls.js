// Tabs, buttons, keys and the pointer. The address ends in #RECORDING/STEP, so a step can be linked to.

const PLAY_PAUSE_MS = 1100;

const dataOf = name => [...document.querySelectorAll(`script.${name}`)].map(script => script.textContent);
const recordings = dataOf('about').map(json => JSON.parse(json));
const eventTables = dataOf('events');
const canvas = byId('axis');
let tab, model, axis, player, addressTimer;

function openTab(index, step = 0) {
  tab = Math.max(0, Math.min(recordings.length - 1, index));
  const about = recordings[tab];
  model = new Model(eventTables[tab]);
  axis = new Axis(canvas, model);
  [...byId('tabs').children].forEach((button, index) => button.setAttribute('aria-pressed', index === tab));
  byId('console').hidden = !model.marks.length;
  byId('description').textContent = about.description;
  byId('notice').textContent = [
    about.dropped ? `The buffer was full: ${about.dropped.toLocaleString('en')} events were dropped, the oldest first.` : '',
    about.interim ? 'The program was still running when this was saved. If it was killed, its last moments may be missing.' : '',
  ].join(' ').trim();
  byId('slider').max = model.steps.length - 1;
  setByStep(axis.isByStep);
  setPlaying(false);
  show(step);
}

function show(wanted) {
  const step = Math.max(0, Math.min(model.steps.length - 1, wanted));
  drawStage(model, recordings[tab], model.steps[step], goTo);
  axis.show(step);
  canvas.title = '';
  byId('slider').value = step;
  byId('position').textContent = `step ${step + 1} of ${model.steps.length}`;
  if (step === model.steps.length - 1) setPlaying(false);
  // Browsers limit how often the address may change.
  clearTimeout(addressTimer);
  addressTimer = setTimeout(() => history.replaceState(null, '', `#${tab + 1}/${step + 1}`), 300);
}

function goTo(time) {
  show(model.stepAt(time));
}

function goToTurn(isForward) {
  const { turns } = model.rows;
  const now = model.steps[axis.step].at;
  if (isForward) goTo(turns[countWhile(turns, turn => turn.start <= now)]?.start ?? Infinity);
  else goTo(turns[countWhile(turns, turn => turn.start < now) - 1]?.start ?? 0);
}

function setByStep(isByStep) {
  axis.setByStep(isByStep);
  byId('by-step').setAttribute('aria-pressed', isByStep);
  byId('real').setAttribute('aria-pressed', !isByStep);
}

function setPlaying(isPlaying) {
  clearInterval(player);
  if (isPlaying && axis.step === model.steps.length - 1) show(0);
  player = isPlaying ? setInterval(() => show(axis.step + 1), PLAY_PAUSE_MS) : undefined;
  byId('play').textContent = isPlaying ? 'Pause' : 'Play';
}

// Each has a button's id, keys, or both.
const COMMANDS = [
  ['first', ['Home'], () => show(0)],
  [null, ['End'], () => show(Infinity)],
  ['back', ['ArrowLeft', 'PageUp'], () => show(axis.step - 1)],
  ['next', ['ArrowRight', 'PageDown'], () => show(axis.step + 1)],
  ['next-turn', ['ArrowDown'], () => goToTurn(true)],
  [null, ['ArrowUp'], () => goToTurn(false)],
  ['play', ['p', 'P'], () => setPlaying(!player)],
  [null, ['c', 'C'], () => byId('detail').querySelector('button')?.click()],
  [null, ['t', 'T'], () => setByStep(!axis.isByStep)],
  ['by-step', [], () => setByStep(true)],
  ['real', [], () => setByStep(false)],
  ['zoom-in', ['+', '='], () => axis.zoom(0.5)],
  ['zoom-out', ['-'], () => axis.zoom(2)],
  ['fit', ['0'], () => axis.fit()],
  [null, ['['], () => openTab(tab - 1)],
  [null, [']'], () => openTab(tab + 1)],
];

function listenToPointer() {
  let press;
  canvas.onpointerdown = ({ offsetX, pointerId, button }) => {
    if (button !== 0 || offsetX < GUTTER) return;
    press = { x: offsetX, isDrag: false };
    canvas.setPointerCapture(pointerId);
  };
  canvas.onpointermove = ({ offsetX, offsetY }) => {
    if (press && (press.isDrag ||= Math.abs(offsetX - press.x) > 3)) {
      axis.pan(offsetX - press.x);
      press.x = offsetX;
    }
    const span = axis.spanAt(offsetX, offsetY);
    canvas.title = span ? `${span.label}: ${formatTime(span.end - span.start)}\n${span.site ?? ''}`.trim() : '';
  };
  canvas.onpointerup = ({ offsetX, offsetY }) => {
    const span = axis.isByStep ? undefined : axis.spanAt(offsetX, offsetY);
    if (press && !press.isDrag) goTo(span?.start ?? axis.timeAt(offsetX));
    press = undefined;
  };
  canvas.onpointercancel = () => (press = undefined);
  canvas.onwheel = wheel => {
    wheel.preventDefault();
    if (Math.abs(wheel.deltaX) > Math.abs(wheel.deltaY)) axis.pan(-wheel.deltaX);
    else axis.zoom(1.002 ** wheel.deltaY, wheel.offsetX);
  };
}

function start() {
  recordings.forEach(({ name }, index) => {
    byId('tabs').appendChild(element('button', '', null, name)).onclick = () => openTab(index);
  });
  for (const [id, , command] of COMMANDS) if (id) byId(id).onclick = command;
  byId('slider').oninput = () => show(byId('slider').valueAsNumber);
  document.onkeydown = press => {
    const [, , command] = COMMANDS.find(([, keys]) => keys.includes(press.key)) ?? [];
    if (!command || press.ctrlKey || press.metaKey || press.altKey) return;
    press.preventDefault();
    command();
  };
  listenToPointer();
  window.onresize = () => axis.draw();
  window.onhashchange = () => {
    const [recording, step] = location.hash.slice(1).split('/').map(number => (parseInt(number, 10) || 1) - 1);
    openTab(recording, step);
  };
  window.onhashchange();
}

document.title = byId('title').textContent = JSON.parse(dataOf('title')[0]);
if (recordings.length) start(); else byId('notice').textContent = 'This page holds no recordings.';
