// A report that was opened without a choice goes by the viewer's own days.
if (!location.search) {
  location.replace(`?${new URLSearchParams({ time_zone: new Intl.DateTimeFormat().resolvedOptions().timeZone })}`);
}
