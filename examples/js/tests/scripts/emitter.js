const EventEmitter = require('events');
const { promisify } = require('util');

class Door extends EventEmitter {}
const door = new Door();
const second = who => console.log('second', who);
door.once('knock', who => (console.log('once', who), door.off('knock', second))).on('knock', second);
door.prependListener('knock', function () { console.log('first', this === door); });
EventEmitter.once(door, 'knock').then(console.log);
console.log(door.emit('knock', 'a'), door.emit('knock', 'b'), door.emit('ring'), door.listenerCount('knock'));
console.log(promisify(Object.assign(() => {}, { [promisify.custom]: second })) === second);
promisify(setTimeout)(1, 'slept').then(console.log);
