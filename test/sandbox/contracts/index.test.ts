import './policy-readers.js';
import './checks.js';
import './watching.js';
// Last, since its worker overwrites the published policy.
import './storage.js';
