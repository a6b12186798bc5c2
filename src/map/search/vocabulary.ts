import { extractStems } from "../words.ts";

/** Words that are common in questions and rare in code, which inverse document frequency would overrate. */
export const FILLERS = new Set(
  extractStems(`again already always another anything away back both code come cope deal decide down ever every get give go
  handle happen here implement instead itself just know later let logic longer look make many more most much need never
  no not now off once only onto other out over part place put really responsible same see several something still sure
  take tell thing through too turn two under understand up use very want way within without work`),
);

/** Groups of synonyms, near-synonyms and common abbreviations. */
const GROUPS = `
folder directory dir; delete remove erase drop unlink purge wipe discard evict prune rm; create generate build new;
start begin launch spawn; stop halt terminate kill exit quit; cancel abort interrupt; close shutdown destroy dispose;
save store persist write record; remember cache memoize store; load read import; fetch download retrieve;
send dispatch emit post upload; show print display render report output draw; find search lookup locate discover;
notice detect recognize; check validate verify ensure; error failure fail exception fault err crash break;
warning warn notify notice; setting config configuration option preference cfg; argument arg parameter param;
flag option switch; command cmd; message msg; environment env; variable var; temporary temp tmp scratch;
password credential secret; login authenticate auth signin; permission rights access authorize; allow permit accept;
refuse reject deny forbid block prevent disallow; limit max maximum cap exceed; min minimum; size length len;
big large huge; count number num total; choose select pick; change modify edit update alter; copy clone duplicate;
move rename; join merge combine concat; split separate divide; sort order reorder rank; compare diff difference differ;
convert transform translate; parse decode interpret; serialize encode dump; shorten truncate trim clip cut;
strip trim remove; hide mask redact obscure; wait sleep delay pause backoff; retry attempt repeat;
timeout deadline expire hang; undo revert restore rollback; run execute exec invoke; request req;
response res resp reply answer; connection conn socket; database db sql; address url uri link; link symlink;
hash checksum digest fingerprint; compress zip gzip archive; extract unpack unzip decompress; image picture img;
sound audio; text string str; list array; dictionary dict mapping; function func callback; initialize init setup startup;
cleanup teardown clean; sanitize escape clean; safe secure; dangerous unsafe insecure; previous prev last earlier old;
current cur; source src; destination dest target; package pkg; library lib; dependency dep requirement;
repository repo; documentation doc help; index idx; context ctx; buffer buf; character char; regex regexp pattern;
terminal tty console screen; parallel concurrent simultaneous; cost price; skip ignore exclude omit bypass;
enable activate; invalid malformed bad illegal wrong; outdated stale obsolete; calculate compute; ask prompt;
plugin extension addon; slow duration elapsed; collect gather capture; top root; version release; same identical equal;
user visitor client customer; suggest hint recommend; email mail; finish complete done; match agree;
wait poll until ready; slow throttle rate overload; corrupt checksum integrity intact;
smaller compress shrink minify; renew refresh; restart reload; click mouse; colour style theme;
key keyboard shortcut binding; fake mock stub; listener handler hook callback subscriber; recognize identify resolve;
alias abbreviation shorthand; typo mistype misspell; program process executable binary; child subprocess spawn;
thread worker; lock mutex exclusive; queue backlog pending; schedule timer interval periodic; watch monitor observe;
log trace debug; time clock date timestamp; order priority precedence; default fallback; filter exclude include;
escape quote; encoding charset unicode; encrypt cipher; certificate cert tls ssl; sign signature; host server domain;
website web http; header heading title; body payload content; part chunk piece segment range; batch page paginate;
space whitespace indent blank; kind type; name identifier id; empty blank; missing absent; add insert append;
replace substitute overwrite; nested recursive; loop cycle circular; unique duplicate dedupe; reuse pool recycle;
reset clear; resume continue; recover repair fix; guess infer estimate; measure metric stat; summary overview total;
progress spinner; upgrade update migrate; support compatible; deprecate legacy; disable off; route path;
template render; random shuffle; pay charge bill; discount coupon; basket cart`;

const groups = GROUPS.split(";").map(extractStems);

export const getSynonyms = (stem: string): string[] => groups.filter((group) => group.includes(stem)).flat();
