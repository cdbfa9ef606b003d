import { z } from 'zod';
import type { Api } from '../kube/api.js';
import { endpoint } from '../kube/resources.js';
import { SECOND } from '../model/duration.js';

const REVIEWS = endpoint('authentication.k8s.io/v1', 'SelfSubjectReview', 'selfsubjectreviews', false);
const reviewSchema = z.object({ status: z.object({ userInfo: z.object({ username: z.string() }) }) });

/** As `kubectl auth whoami` says it. A request through Temporal needs no cluster, and then has the local user's name. */
export async function whoAmI(open: () => Api): Promise<string | undefined> {
  try {
    const review = await open()
      .with({ timeout: 2 * SECOND })
      .create(REVIEWS, '', {});
    return reviewSchema.parse(review).status.userInfo.username;
  } catch {
    return process.env.USER;
  }
}
