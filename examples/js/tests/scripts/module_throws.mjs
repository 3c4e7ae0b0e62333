import 'path';

process.on('uncaughtException', error => console.log('caught', error.message));
process.on('unhandledRejection', error => console.log('unhandled', error.message));
throw new Error('once');
