import { PlainError } from '../model/errors.js';

export class NoWorkerError extends PlainError {}
export class BusyWorkerError extends PlainError {}
