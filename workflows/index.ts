export { restart } from './restart/index.js';
export { previewRefresh, refresh } from './refresh/refresh.js';
export { startRefresh } from './refresh/start-refresh.js';
export { apply, checkApply, previewApply } from './apply/apply.js';
export { change } from './change/index.js';
export { notify } from './notify.js';
export { slots } from './legacy/slots.js';
