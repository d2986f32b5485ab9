const DAY_MS = 86_400_000;
const month = new Intl.DateTimeFormat(undefined, { month: "long", year: "numeric" });
const day = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

/** The heading under which a list files this time. */
export function dateGroup(time: string): string {
  const date = new Date(time);
  const daysAgo = Math.ceil((new Date().setHours(0, 0, 0, 0) - date.getTime()) / DAY_MS);
  if (daysAgo <= 0) return "Today";
  if (daysAgo === 1) return "Yesterday";
  if (daysAgo <= 7) return "Previous 7 days";
  return daysAgo <= 30 ? "Previous 30 days" : month.format(date);
}

export function formatDate(time: string): string {
  return day.format(new Date(time));
}

export function formatBytes(bytes: number): string {
  const power = Math.min(3, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB"][power]}`;
}

export function pluralize(count: number, noun: string): string {
  return `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
}
