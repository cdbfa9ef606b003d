import { EGRESS } from '../kube/kubeconfig/egress.js';
import { SECOND } from '../model/duration.js';

/** For every client of AWS. By itself the SDK heeds no proxy variable, and waits for many minutes. */
export const requestHandler = {
  httpAgent: EGRESS.http,
  httpsAgent: EGRESS.https,
  connectionTimeout: 3 * SECOND,
  requestTimeout: 10 * SECOND,
  throwOnRequestTimeout: true,
};
