// Classes and latent MICs both summed out, over distinct cells, by four corners of the bivariate normal CDF.
functions {
  // Owen (1956).
  real orthant(real h, real k, real rho, real root) {
    return (Phi(h) + Phi(k) - (h * k < 0)) / 2
           - owens_t(h, (k / h - rho) / root) - owens_t(k, (h / k - rho) / root);
  }
  real corner(data real x, data real y, real mu1, real mu2, vector sigma, real rho, real root) {
    if (x == negative_infinity() || y == negative_infinity()) return 0;
    if (is_inf(x)) return is_inf(y) ? 1 : Phi((y - mu2) / sigma[2]);
    if (is_inf(y)) return Phi((x - mu1) / sigma[1]);
    return orthant((x - mu1) / sigma[1], (y - mu2) / sigma[2], rho, root);
  }
}
data {
  int<lower=1> N;
  array[N] vector[2] low;  // infinite where censored
  array[N] vector[2] high;
  vector[N] count;
}
parameters {
#include parameters.stan
}
transformed parameters {
#include weights.stan
}
model {
#include priors.stan
  vector[N] chance = rep_vector(0, N);
  for (i in 1:N) for (a in 1:2) for (b in 1:2)
    chance[i] += w[2 * a + b - 2]
                 * (corner(high[i, 1], high[i, 2], mu[1, a], mu[2, b], sigma, rho, sqrt1m_rho2)
                    - corner(low[i, 1], high[i, 2], mu[1, a], mu[2, b], sigma, rho, sqrt1m_rho2)
                    - corner(high[i, 1], low[i, 2], mu[1, a], mu[2, b], sigma, rho, sqrt1m_rho2)
                    + corner(low[i, 1], low[i, 2], mu[1, a], mu[2, b], sigma, rho, sqrt1m_rho2));
  target += dot_product(count, log(chance));
}
