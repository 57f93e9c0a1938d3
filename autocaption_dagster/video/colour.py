"""HDR and wide-gamut pictures in the BT.709 colours that a model was trained on."""

from functools import cache

import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc
from numpy.typing import NDArray

HDR = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
# From linear RGB to BT.709's: for BT.2020 (as in BT.2087), and for Display P3.
WIDE_GAMUTS: dict[int, list[list[float]]] = {
    ColorPrimaries.BT2020: [
        [1.6605, -0.5876, -0.0728],
        [-0.1246, 1.1329, -0.0083],
        [-0.0182, -0.1006, 1.1187],
    ],
    ColorPrimaries.SMPTE432: [
        [1.2249, -0.2249, 0],
        [-0.0421, 1.0421, 0],
        [-0.0196, -0.0786, 1.0983],
    ],
}
_BT2020_LUMA = (0.2627, 0.6780, 0.0593)
_WHITE_NITS = 203  # BT.2408's reference white, which becomes SDR's white.
_HLG_PEAK_NITS, _HLG_GAMMA = 1000, 1.2
_SDR_GAMMA = 2.4
_KNEE = 0.6  # Light below this share of white is left as it is.
Light = NDArray[np.float32]


def to_bt709(rgb: NDArray[np.uint16], transfer: int, primaries: int) -> NDArray[np.uint8]:
    """Not by FFmpeg's scaler, which takes over a second to build its table for each size."""
    light = _linear(transfer)[rgb]
    if transfer == ColorTrc.ARIB_STD_B67:
        luma = light @ np.array(_BT2020_LUMA, np.float32)
        light *= (luma ** (_HLG_GAMMA - 1) * (_HLG_PEAK_NITS / _WHITE_NITS))[..., None]
    if primaries == ColorPrimaries.UNSPECIFIED:  # Then it is HDR, which BT.2100 ties to these.
        primaries = ColorPrimaries.BT2020
    if primaries in WIDE_GAMUTS:
        light = light @ np.array(WIDE_GAMUTS[primaries], np.float32).T
    if transfer in HDR:
        _roll_off(light)
    signal = light.clip(0, 1) ** (1 / _SDR_GAMMA)
    return np.asarray(np.rint(signal * 255), np.uint8)


@cache
def _linear(transfer: int) -> Light:
    """The light for each 16-bit signal, by BT.2100 for PQ and HLG and BT.1886 for the rest."""
    signal = np.linspace(0, 1, 2**16)
    if transfer == ColorTrc.SMPTE2084:
        root = signal ** (1 / 78.84375)
        ratio = (root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)
        light = ratio ** (1 / 0.1593017578125) * 10_000 / _WHITE_NITS
    elif transfer == ColorTrc.ARIB_STD_B67:
        upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = np.where(signal <= 0.5, signal**2 / 3, upper)
    else:
        light = signal**_SDR_GAMMA
    return np.asarray(light, np.float32)


def _roll_off(light: Light) -> None:
    """Reinhard's curve above the knee, which takes the picture's peak to white and keeps hues."""
    level = np.maximum(np.maximum(light[..., 0], light[..., 1]), light[..., 2])
    peak = float(np.quantile(level, 0.99))  # Not the very brightest, which may be coding noise.
    if peak > 1:
        bright = level > _KNEE
        over, most = (level[bright] - _KNEE) / (1 - _KNEE), (peak - _KNEE) / (1 - _KNEE)
        rolled = _KNEE + (1 - _KNEE) * over * (1 + over / most**2) / (1 + over)
        light[bright] *= (rolled / level[bright])[:, None]
