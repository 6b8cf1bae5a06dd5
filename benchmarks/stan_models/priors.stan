for (d in 1:2) mu[d] ~ normal(0, 100);
sigma ~ cauchy(0, 2);
p ~ beta(0.5, 0.5);
real sqrt1m_rho2 = sqrt(1 - square(rho));
