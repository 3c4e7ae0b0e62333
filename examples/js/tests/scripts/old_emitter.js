const EventEmitter = require('events');
const util = require('util');

function Job() {
  EventEmitter.call(this);
  process.nextTick(() => this.emit('ready', 'job'));
}
util.inherits(Job, EventEmitter);
new Job().on('ready', console.log).on('removeListener', name => console.log('removed', name)).once('ready', console.log);

const [one, other] = [{}, {}].map(object => Object.assign(object, EventEmitter.prototype));
console.log(one.on('ring', () => {}).emit('ring'), other.emit('ring'), new Job() instanceof EventEmitter);
