export { restart } from './restart.js';
