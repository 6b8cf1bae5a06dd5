array[2] ordered[2] mu;
vector<lower=0>[2] sigma;
real<lower=-1, upper=1> rho;
vector<lower=0, upper=1>[2] p;
real<lower=0, upper=1> place;  // of delta within its range, so that delta is uniform given p
