// Decides from a setting's name and value whether the value is a secret.

const MIN_SECRET_CHARS = 6;

const SECRET_NAME =
  /(SECRET|TOKEN|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|APIKEY)S?(_|\d|$)|(^|_)(KEYS?|PASS|PWD|PW|PAT|AUTH|SALT|COOKIE|AUTHORIZATION)(_|\d|$)/;
/** Names such as TOKEN_URL, whose value describes a secret and is not one. */
const DESCRIBING_NAME =
  /_(FILE|PATH|DIR|SOCK|URL|URI|ENDPOINT|HOST|DOMAIN|NAME|USER|USERNAME|EMAIL|TYPE|MODE|METHOD|PROVIDER|HEADER|PREFIX|ALGORITHM|TTL|EXPIRY|TIMEOUT|LENGTH|LIMIT)$|(^|_)(PUBLIC|PUBLISHABLE|MAX)_|^GIT_CONFIG_KEY_|(SORT|PRIMARY|FOREIGN|PARTITION|CACHE|ROUTING)_KEY$|^PWD$/;
const PLACEHOLDER =
  /^(true|false|enabled|disabled|required|optional|default|undefined|secret|password|postgres|example|testing|development|production|ollama|lm-studio|not-?needed|placeholder|change[-_]?me|your[-_ ].*|x+|\*+|<.*>|\$\{.*\}|\$[A-Z_]+|\$\(.*\))$/i;
const PATH = /^(~|\.{1,2})?(\/[a-z0-9_.-]+)+\/?$/;
export const URL_PASSWORD = /:\/\/[^\s/:@]*:([^\s/]+)@/;
/** A password in a connection string or in the query of a URL. */
const PARAMETER_PASSWORD = /(?:^|[;?& ])(?:password|pwd|accountkey)=([^;&\s]+)/i;

/** Matches to the footer or, if that was truncated, to the last encoded line. A diff adds a dash to the footer. */
export const PRIVATE_KEY =
  /-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:(?:(?!-----)[\s\S]){40,16000}-{5,6}END [A-Z ]{10,40}-----|(?:[^-]{1,20}?[A-Za-z0-9+/=]{40,}){1,300})/g;

/** Returns the secrets in the setting `name`: its whole value, a password within the value, or none. */
export function extractSecrets(name: string, value: string): string[] {
  const normalizedName = name.replace(/([a-z])([A-Z])/g, "$1_$2").toUpperCase();
  const hasSecretName = SECRET_NAME.test(normalizedName) && !DESCRIBING_NAME.test(normalizedName);
  const isWebhook = /WEBHOOK|_DSN$/.test(normalizedName) && value.startsWith("https://");
  const passwords = [URL_PASSWORD, PARAMETER_PASSWORD].map((pattern) => pattern.exec(value)?.[1] ?? "");
  const candidates = [hasSecretName || isWebhook ? value.trim() : "", ...passwords];
  return candidates.filter((candidate) => candidate.length >= MIN_SECRET_CHARS && !isHarmless(candidate));
}

const isHarmless = (value: string): boolean => PLACEHOLDER.test(value) || PATH.test(value) || /^\d{1,7}$/.test(value);

/** Whether `value` has a long sequence of mixed letters and digits, which names and ordinary settings do not. */
export const isRandomLooking = (value: string): boolean =>
  /^[\w+/=.-]+$/.test(value) &&
  !PATH.test(value) &&
  (value.match(/[A-Za-z0-9]{20,}/g) ?? []).some((sequence) => (sequence.match(/\d[A-Za-z]/g) ?? []).length >= 2);

/** Whether `value` is random-looking or mixes both cases with digits, unlike a word that code may contain by chance. */
export const isDistinctive = (value: string): boolean =>
  isRandomLooking(value) || [/[a-z]/, /[A-Z]/, /\d/].every((characterClass) => characterClass.test(value));
