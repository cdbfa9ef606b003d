import { retryConflicts, type Reader } from '../../kube/api.js';
import { HISTORIES } from '../../kube/resources.js';
import type { ClusterContext } from '../../kube/restart/context.js';
import { saveHistory } from '../../kube/restart/store.js';
import type { FollowedMember } from '../../model/change/members.js';
import { withChangeRequest, type ChangeRequest } from '../../model/source/change-request.js';
import { historyName, type History } from '../../model/source/history.js';
import type { State } from '../../model/status/status.js';
import { statusOfError } from '../errors.js';
import { reportBadEdit, type BadEdit } from './bad-edit.js';
import { tryOnCanary, type CanaryWait } from './canary.js';
import { summarizeChange, type ChangeRef, type ChangeSummary } from './summarize.js';

export type { BadEdit, CanaryWait, ChangeRef, ChangeSummary };

export interface ChangeActivities {
  summarizeChange(change: ChangeRef, members: FollowedMember[]): Promise<ChangeSummary>;
  /** Nothing comes back once the canary has passed. */
  tryOnCanary(change: ChangeRef): Promise<CanaryWait | undefined>;
  /** Returns whether there are webhooks to tell too. */
  reportBadEdit(change: ChangeRef, edit: BadEdit): Promise<boolean>;
  /** Says why, if they could not be stored. */
  storeChangeRequests(change: ChangeRef, requests: ChangeRequest[]): Promise<State | undefined>;
  /** A pause and a yolo end with their change. `hasStored` says that the cache may not show them yet. */
  closeChange(change: ChangeRef, hasStored: boolean): Promise<void>;
}

export function changeActivities(context: ClusterContext): ChangeActivities {
  const { api, cache } = context;
  const read = (reader: Reader, { namespace, source }: ChangeRef): Promise<History | undefined> =>
    reader.get(HISTORIES, namespace, historyName(source));
  const amend = (change: ChangeRef, edit: (stored: ChangeRequest[]) => ChangeRequest[]): Promise<undefined> =>
    retryConflicts(async () => {
      const history = await read(api, change);
      if (history) await saveHistory(api, { ...history, requests: edit(history.requests ?? []) });
      return undefined;
    });
  const isSpent = ({ control }: ChangeRequest): boolean => control === 'pause' || control === 'yolo';

  return {
    summarizeChange: (change, members) => summarizeChange(context, change, members),
    tryOnCanary: ({ namespace, source }) => tryOnCanary(context, namespace, source),
    reportBadEdit: ({ namespace, source }, edit) => reportBadEdit(context, namespace, source, edit),
    storeChangeRequests: (change, requests) =>
      amend(change, (stored) => requests.reduce(withChangeRequest, stored)).catch(statusOfError),
    async closeChange(change, hasStored) {
      if (hasStored || (await read(cache, change))?.requests?.some(isSpent))
        await amend(change, (stored) => stored.filter((request) => !isSpent(request)));
    },
  };
}
