// Draws the dashboard's charts with the Chart.js that Unfold loads, in the reader's time zone.
(async () => {
  const COLOURS = ["#4f8f8c", "#e8732f"];
  const INK = "#8a7f73"; // legible on both the light and the dark page
  const DAY = 24 * 3600 * 1000;

  const { times, charts } = JSON.parse(document.getElementById("drawn").textContent);
  const moments = times.map((time) => new Date(time));
  const clock = { hour: "numeric", minute: "2-digit" };
  const date = { day: "numeric", month: "short" };
  const span = moments.at(-1) - moments[0];
  const tickStyle = span > DAY ? date : span > DAY / 2 ? { hour: "numeric" } : clock;

  function shown(value, unit) {
    const number = unit === "%" ? 100 * value : value;
    const text = number.toLocaleString([], { maximumFractionDigits: unit === "s" ? 2 : 1 });
    return unit === "%" ? `${text}%` : `${text} ${unit}`.trim();
  }

  function draw(canvas, { series, unit, bars }) {
    const datasets = Object.entries(series).map(([label, data], index) => ({
      label,
      data,
      borderColor: COLOURS[index],
      backgroundColor: COLOURS[index],
      borderWidth: bars ? 0 : 2,
      borderRadius: 2,
      cubicInterpolationMode: "monotone",
      // Only a value with no neighbour needs a dot to be seen.
      pointRadius: data.map((_, at) => (data[at - 1] == null && data[at + 1] == null ? 2.5 : 0)),
      clip: 4,
    }));
    const x = {
      stacked: bars,
      grid: { display: false },
      ticks: {
        color: INK,
        maxRotation: 0,
        maxTicksLimit: 4,
        autoSkipPadding: 12,
        callback: (index) => moments[index].toLocaleString([], tickStyle),
      },
    };
    const y = {
      stacked: bars,
      min: 0,
      max: unit === "%" ? 1 : undefined,
      border: { display: false },
      grid: { color: `${INK}33` },
      ticks: {
        color: INK,
        maxTicksLimit: 5,
        precision: unit ? undefined : 0,
        callback: (value) => shown(value, unit === "tokens/s" ? "" : unit),
      },
    };
    const plugins = {
      legend: { position: "bottom", labels: { color: INK, boxWidth: 8, boxHeight: 8 } },
      tooltip: {
        filter: (point) => point.raw !== null,
        callbacks: { label: (point) => `${point.dataset.label}: ${shown(point.raw, unit)}` },
      },
    };
    const labels = moments.map((moment) => moment.toLocaleString([], { ...date, ...clock }));
    new Chart(canvas, {
      type: bars ? "bar" : "line",
      data: { labels, datasets },
      options: {
        animation: false,
        maintainAspectRatio: false,
        interaction: { mode: "index", intersect: false },
        scales: { x, y },
        plugins,
      },
    });
  }

  const filters = document.getElementById("filters");
  filters.addEventListener("change", () => filters.submit());
  // A canvas is not drawn again when its font arrives.
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  await document.fonts.load(`12px ${Chart.defaults.font.family}`);
  document.querySelectorAll(".watch-chart canvas").forEach((canvas, i) => draw(canvas, charts[i]));
})();
