"""The ensemble's base models. `registry` imports every module here, and reads its `BASE_MODELS`.

Pages import the registry for its feature names, so import Numba and scikit-learn code here with `lazy import`.
"""
