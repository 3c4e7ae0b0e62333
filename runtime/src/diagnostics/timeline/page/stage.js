// Draws one step: the ring of phases, the queues, the output, and a sentence on what happens.
// Whatever comes from the program enters the page as a text node, never as markup.

const MOST_CHIPS = 4;
const MOST_LINES = 200;

const byId = id => document.getElementById(id);

function element(tag, className, colour, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  if (colour) made.style.setProperty('--colour', colour);
  made.append(...children);
  return made;
}

function link(tag, goTo, event) {
  tag.onclick = () => goTo(event.start);
  return tag;
}

const shortSite = event => event.site?.split('/').at(-1) ?? '';
const nameOf = event => (event.queue === 'script' ? 'the main script' : event.label);

function narrate({ type, event }, scene, about) {
  const queue = QUEUES.get(event?.queue);
  switch (type) {
    case 'phase':
      return [event.phase === 'main' && !event.turn ? 'The program starts.' : `The loop enters the ${event.phase} phase.`,
        PHASES.get(event.phase).role];
    case 'sleep':
      return ['Nothing is ready, so the loop sleeps.',
        event.hasEnded ? `It wakes after ${formatTime(event.end - event.start)}.` : 'It was still asleep at the end.'];
    case 'await':
      return [`${event.label} awaits, and gives way to the loop.`, `Dashed, it waits in the ${QUEUES.get(event.awaited).title} row.`];
    case 'queued':
      if (event.queue === 'pool') return [`A ${event.label} goes to the thread pool.`, queue.why];
      return [`${event.label} ${event.awaited ? 'is woken, and ' : ''}joins the ${event.queue} queue.`, queue?.why];
    case 'callback':
    case 'poll': {
      const what = type === 'poll' ? `${event.label} is polled` : `${event.label} runs`;
      const time = event.hasEnded ? `It takes ${formatTime(event.end - event.start)}.` : 'It was still running at the end.';
      if (event.queue === 'script') return ['The main script runs.', time];
      return [queue ? `${what}, from the ${event.queue} queue.` : `${what} at once.`, `${time} Made at ${event.site}.`];
    }
    case 'job':
      return [`A pool thread starts the ${event.label}.`, `Made at ${event.site}.`];
    case 'job-done':
      return [`The pool thread has finished the ${event.label}.`, 'Its result waits for a poll phase.'];
    case 'mark':
      return [`${scene.running.length ? nameOf(scene.running.at(-1)) : 'The program'} prints “${event.label}”`, event.note];
    case 'cancelled':
      return [`${event.label} is cancelled, and leaves its queue.`, `Made at ${event.site}.`];
    default:
      return [about.interim ? 'The recording ends here.' : 'The end.', ''];
  }
}

function drawStory(step, scene, about, goTo) {
  const [sentence, detail] = narrate(step, scene, about);
  const { event, type } = step;
  byId('story').style.setProperty('--colour', type === 'end' ? 'gray' : colourOf((type === 'mark' && event.cause) || event));
  byId('narration').textContent = sentence;
  byId('detail').textContent = detail ?? '';
  if (!['callback', 'poll', 'job'].includes(type) || event.causeIndex === null) return;
  const cause = event.cause
    ? link(element('button', '', null, `${nameOf(event.cause)} (turn ${event.cause.turn})`), goTo, event.cause)
    : 'an event that was dropped';
  byId('detail').append(event.awaited ? ' It began to wait in ' : ' Scheduled by ', cause, '.');
}

function drawRing(model, step, scene) {
  const names = [...PHASES.keys()].filter(name => PHASES.get(name).usual || model.usedPhases.has(name));
  const cycle = names.filter(name => name !== 'main' && name !== 'before-exit');
  const put = (tag, [x, y]) => (Object.assign(tag.style, { left: `${x}px`, top: `${y}px` }), tag);
  const angle = position => position / cycle.length * 2 * Math.PI;
  const onRing = position => [130 + 94 * Math.sin(angle(position)), 118 - 94 * Math.cos(angle(position))];
  const arrows = cycle.map((_, index) => {
    const arrow = put(element('i', 'arrow'), onRing(index + 0.5));
    arrow.style.transform = `translate(-50%, -50%) rotate(${angle(index + 0.5)}rad)`;
    return arrow;
  });
  const isOver = step.type === 'end';
  const phases = names.map(name => {
    const phase = element('div', name === scene.phase && !isOver ? 'phase lit' : 'phase', phaseColour(name), name);
    return put(phase, { main: [30, 14], 'before-exit': [222, -14] }[name] ?? onRing(cycle.indexOf(name)));
  });
  byId('phases').replaceChildren(...arrows, ...phases);
  byId('turn').textContent = scene.turn ? `turn ${scene.turn}` : 'start';
  byId('clock').textContent = scene.isAsleep ? 'asleep' : formatTime(step.at);
  byId('phase-role').textContent = isOver ? '' : PHASES.get(scene.phase).role;
}

function drawQueues(model, step, scene, goTo) {
  const row = (name, title, colour, stays) => {
    const chips = stays.slice(0, MOST_CHIPS).map(({ event, from, awaiting }) => {
      const isActive = event.start <= step.at && event.kind !== 'waiting';
      const classes = ['chip', awaiting && 'awaiting', isActive && 'active', from === step.at && 'fresh'];
      const parts = [element('span', '', null, event.label), element('small', '', null, shortSite(event))];
      const chip = element('button', classes.filter(Boolean).join(' '), awaiting ? colour : colourOf(event), ...parts);
      chip.title = `${event.label}, made at ${event.site}. Click to see it run.`;
      return link(chip, goTo, event);
    });
    if (stays.length > MOST_CHIPS) chips.push(element('span', 'more', null, `+${stays.length - MOST_CHIPS}`));
    const made = element('div', 'queue', colour, element('b', '', null, title), ...chips);
    made.dataset.queue = name;
    return made;
  };
  const shown = [...QUEUES].filter(([name, { usual }]) => usual || model.stays.has(name));
  byId('queues').replaceChildren(
    row('running', 'running', '#1c2333', scene.running.map(event => ({ event, from: event.start }))),
    ...shown.map(([name, { title, colour }]) => row(name, title, colour, scene.inQueue(name))),
  );
}

function drawOutput(model, step, scene) {
  const lines = model.marks.slice(Math.max(0, scene.printed - MOST_LINES), scene.printed).map(mark => {
    const place = element('small', '', null, mark.turn ? `turn ${mark.turn}, ${mark.phase}` : mark.phase);
    const colour = `color-mix(in srgb, ${colourOf(mark.cause ?? mark)} 70%, white)`;
    return element('li', mark.start === step.at ? 'fresh' : '', colour, place, element('span', '', null, mark.label));
  });
  byId('output').replaceChildren(...lines);
  byId('output').scrollTop = byId('output').scrollHeight;
}

/** `goTo` takes a time. */
function drawStage(model, about, step, goTo) {
  const scene = model.sceneAt(step.at);
  drawStory(step, scene, about, goTo);
  drawRing(model, step, scene);
  drawQueues(model, step, scene, goTo);
  drawOutput(model, step, scene);
}
