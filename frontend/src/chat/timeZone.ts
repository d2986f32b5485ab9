/** The browser's zone, as in `+01:00[Europe/Paris]`. A server that lacks the name uses the offset. */
export function timeZone(): string {
  const ahead = -Math.round(new Date().getTimezoneOffset());
  const clock = new Date(Math.abs(ahead) * 60_000).toISOString().slice(11, 16);
  return `${ahead < 0 ? "-" : "+"}${clock}[${Intl.DateTimeFormat().resolvedOptions().timeZone}]`;
}
