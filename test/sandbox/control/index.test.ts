import './signals.js';
