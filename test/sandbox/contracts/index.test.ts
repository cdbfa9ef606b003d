import './policy-readers.js';
import './checks.js';
import './watching.js';
