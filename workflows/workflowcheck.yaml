decls:
  # workflowcheck follows calls into the runtime, and there finds the garbage
  # collector's goroutines. They change no result.
  runtime.mallocgc: false
  # These go through a map, and then sort what they found or make a set of it.
  (github.com/rejoin/rejoin/internal/judge.scene).nodeTraces: false
  (github.com/rejoin/rejoin/internal/judge.scene).otherLabels: false
  (github.com/rejoin/rejoin/internal/judge.scene).pausedForMIG: false
  (github.com/rejoin/rejoin/internal/judge.scene).selected: false
  (github.com/rejoin/rejoin/internal/judge.scene).selectedLabels: false
