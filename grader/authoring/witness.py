from grader.authoring.equivalence import subtle_mutants as subtle_mutants
