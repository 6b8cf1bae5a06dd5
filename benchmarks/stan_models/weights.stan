real joint_upper = fmax(0, sum(p) - 1) + place * (min(p) - fmax(0, sum(p) - 1));
vector[4] w = [1 - sum(p) + joint_upper, p[2] - joint_upper, p[1] - joint_upper, joint_upper]';
real phi = (joint_upper - prod(p)) / sqrt(prod(p .* (1 - p)));
