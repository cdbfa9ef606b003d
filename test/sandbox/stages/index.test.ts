import './order.js';
import './failing.js';
import './steering.js';
import './enforce.js';
