import { z } from 'zod';
import { listOf } from '../kube/object.js';

const port = z.number().optional().catch(undefined);
const serviceSchema = z.object({
  spec: z.object({
    clusterIP: z.string().nullish(),
    clusterIPs: listOf(z.string()),
    healthCheckNodePort: port,
    ports: listOf(z.object({ nodePort: port })),
  }),
});

/** What a Service holds, or asks for, that no other in the cluster can have: `address 10.96.0.53`, `node port 30053`. */
export function allocationsOf(service: unknown): string[] {
  const spec = serviceSchema.safeParse(service).data?.spec;
  if (!spec) return [];
  const addresses = [spec.clusterIP, ...spec.clusterIPs].flatMap((ip) => (ip && ip !== 'None' ? `address ${ip}` : []));
  const ports = [spec.healthCheckNodePort, ...spec.ports.map(({ nodePort }) => nodePort)];
  return [...new Set([...addresses, ...ports.flatMap((one) => (one ? `node port ${one}` : []))])];
}
