from bigram.cli import main

raise SystemExit(main())
