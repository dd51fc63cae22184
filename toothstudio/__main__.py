from toothstudio.cli import main

raise SystemExit(main())
