// Finds text that is cut off, scrolled out of sight, tiny, or below WCAG's contrast of 4.5.
() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (...layers) => {
    for (const colour of layers) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((v) => ((v / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (e) => e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : [];
  const faults = [];
  for (const e of document.querySelectorAll("body *")) {
    const box = e.getBoundingClientRect(), style = getComputedStyle(e);
    if (!e.checkVisibility() || !box.width) continue;
    const name = `${e.tagName} ${e.textContent.slice(0, 30)}`;
    if (box.left < 0 || box.right > document.documentElement.clientWidth) faults.push(`outside: ${name}`);
    if (![...e.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim())) continue;
    if (parseFloat(style.fontSize) * (e.getScreenCTM?.().a ?? 1) < 11) faults.push(`tiny: ${name}`);
    const [ink, paper] = [luminance(e.ownerSVGElement ? style.fill : style.color), luminance(...behind(e))];
    if (Math.max(ink / paper, paper / ink) < 4.5) faults.push(`faint: ${name}`);
  }
  return { faults, isDark: luminance(...behind(document.body)) < 0.2 };
}
