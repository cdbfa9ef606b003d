import { SECOND } from '../../model/duration.js';
import type { ControllerContext } from '../controllers/context.js';
import { CERTIFICATE_SECRET, readPair, savePair } from './certificate-secret.js';
import { isDue, issue, toTrust, usable, type Certificate } from './certificate.js';
import { hostOf, readRegistration, register, type Registration } from './registration.js';

/** An uninstall may take our rights this long after the registration, which must not come back in between. */
const UNINSTALL = 5 * SECOND;

/** Keeps the Secret, the registration and what this replica presents in step. Only the leader writes. */
export class Trust {
  private presented?: Certificate;
  /** As of the last look. */
  private registration?: Registration;
  private goneAt = 0;

  constructor(private readonly context: Pick<ControllerContext, 'api' | 'flags' | 'log'>) {}

  /** Returns the certificate to present, once there is one. */
  async look(isLeader: boolean): Promise<Certificate | undefined> {
    const trustedBefore = this.registration?.trusted ?? [];
    const stored = await this.storedCertificate(isLeader);
    this.registration = await this.currentRegistration(isLeader ? stored : undefined);
    // API servers learn of a registration a moment after it is written, so a renewal waits for one more look.
    if (stored && (trustedBefore.includes(stored.cert) || !this.isPresentable())) this.presented = stored;
    return this.presented;
  }

  private isPresentable(): boolean {
    const { presented, registration } = this;
    return !!presented && Date.now() < presented.notAfter && !!registration?.trusted.includes(presented.cert);
  }

  private async storedCertificate(mayRenew: boolean): Promise<Certificate | undefined> {
    const { api, flags, log } = this.context;
    const host = hostOf(flags);
    const stored = await readPair(api, flags.systemNamespace);
    const certificate = stored && usable(stored, host, Date.now());
    if (!mayRenew || (certificate && !isDue(certificate, Date.now()))) return certificate;
    const pair = await issue(host, Date.now());
    await savePair(api, flags.systemNamespace, pair, stored);
    log.info({ host }, `Stored a new certificate for the webhook in secret/${CERTIFICATE_SECRET}`);
    return usable(pair, host, Date.now());
  }

  private async currentRegistration(toRegister?: Certificate): Promise<Registration | undefined> {
    const { api, flags, log } = this.context;
    const found = await readRegistration(api, flags);
    if (!found && this.registration) this.goneAt = Date.now();
    if (!toRegister || (!found && Date.now() < this.goneAt + UNINSTALL)) return found;
    const registration = await register(api, flags, toTrust(toRegister, found?.trusted ?? [], Date.now()), found);
    if (registration.metadata.generation !== found?.metadata.generation)
      log.info(`Registered the webhook in mutatingwebhookconfiguration/${registration.metadata.name}`);
    return registration;
  }
}
