import { once } from 'node:events';
import { request } from 'node:https';
import { text } from 'node:stream/consumers';

/** As the API server sends it for a new pod. */
export function reviewOf(namespace, object, more = {}) {
  const kind = { group: '', version: 'v1', kind: 'Pod' };
  return {
    apiVersion: 'admission.k8s.io/v1',
    kind: 'AdmissionReview',
    request: { uid: 'a-uid', kind, operation: 'CREATE', namespace, dryRun: false, object, ...more },
  };
}

/** Posts over a new connection that trusts only `ca`. `cert` is what the webhook presented. */
export async function post(url, ca, body, options = {}) {
  const sent = request(url, { method: 'POST', ca, agent: false, ...options });
  // Without this, a connection of its own is closed as soon as the answer is written.
  sent.setHeader('connection', 'keep-alive');
  sent.end(typeof body === 'string' ? body : JSON.stringify(body));
  const [response] = await once(sent, 'response');
  const cert = response.socket.getPeerX509Certificate().toString();
  const answer = { status: response.statusCode, text: await text(response), cert };
  sent.destroy();
  return answer;
}
