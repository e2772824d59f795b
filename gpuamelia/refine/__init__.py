"""p-values beyond the reach of the shared permutations. docs/refinement.md describes the methods.

| modules                                           | job                                                        |
| ------------------------------------------------- | ---------------------------------------------------------- |
| problem, estimate, driver                         | the question, the answer, and the choice of a method       |
| backend, lockstep                                 | batches of problems, on the CPU or together on a GPU       |
| cohort, gene_people, gene_null, covariates        | the null, reduced to one gene's people                     |
| case_law, poisson_binomial, residual_law          | tilted draws for each kind of trait                        |
| exact                                             | enumeration                                                |
| linear, tilting                                   | importance sampling, for statistics that are linear        |
| splitting, population, tempering, levels, dormant | populations of particles, for any statistic                |
| chain, chain_steps, moves                         | the Markov chain that moves the particles                  |
"""
