"""`python -m atomese` is the `atomese` command."""

import sys

from ._command import main

sys.exit(main())
