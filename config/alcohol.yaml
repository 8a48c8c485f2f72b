# Two decisions in a SIMULATED trial of treatment for alcohol dependence. No patient in it is real.
# `python -m primum.simulate.alcohol data/alcohol.csv` writes the data again.
title: Naltrexone, then therapy, for alcohol dependence (simulated)
data: data/alcohol.csv
output: results/alcohol
id: patient
outcome: {column: improvement}
stages:
  - treatment: {column: medication, treated: [naltrexone], control: [placebo], probability: 0.5}
    covariates: [craving1, heavy1, age]
  - treatment: {column: therapy, treated: [intensive], control: [brief], probability: 0.5}
    covariates: [craving2, heavy2]
regimes:
  high craving: [craving1 > 1, craving2 > 1]
labels:
  age: {unit: years}
  craving1: {name: craving at entry}
  heavy1: {name: heavy drinking at entry}
  craving2: {name: craving after medication}
  heavy2: {name: heavy drinking after medication}
