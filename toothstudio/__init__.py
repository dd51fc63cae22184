"""ToothStudio: CBCT scans to numbered teeth, and videos of a cleft palate to meshes.

`__init__.pyi` lists the public API. Each name loads on first use, so that commands start quickly.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
