// The formulation of Zhang, Wang and O'Connor (2021): every isolate's two latent log2 MICs are sampled.
data {
  int<lower=1> N;
  array[N] vector[2] low;  // infinite where censored
  array[N] vector[2] high;
}
parameters {
#include parameters.stan
  array[N] vector<lower=low, upper=high>[2] latent;
}
transformed parameters {
#include weights.stan
}
model {
#include priors.stan
  matrix[2, 2] L = [[sigma[1], 0], [rho * sigma[2], sqrt1m_rho2 * sigma[2]]];
  vector[4] log_w = log(w);
  array[4] vector[2] centre;
  for (a in 1:2) for (b in 1:2) centre[2 * a + b - 2] = [mu[1, a], mu[2, b]]';
  for (i in 1:N) {
    vector[4] term;
    for (c in 1:4) term[c] = log_w[c] + multi_normal_cholesky_lpdf(latent[i] | centre[c], L);
    target += log_sum_exp(term);
  }
}
