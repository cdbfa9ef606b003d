import './reloading.js';
import './operators.js';
import './migration.js';
import './secrets-store.js';
