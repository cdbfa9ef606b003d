import './staying-up.js';
import './native-updates.js';
import './rereading.js';
import './obstacles.js';
