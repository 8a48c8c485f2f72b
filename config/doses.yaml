# A simulated IVF trial: who should get 150, 225 or 300 IU of FSH a day, for the most oocytes,
# while adding at most 2.5 cases of ovarian hyperstimulation syndrome (OHSS) per 100 patients?
# `python -m primum.simulate.ivf data/ivf_doses.csv --doses` writes the data again.
title: Choosing the dose of FSH in IVF (simulated)
data: data/ivf_doses.csv
output: results/doses
id: patient
covariates: [age_years, amh_ng_ml, antral_follicle_count, bmi_kg_m2, pcos, infertility_cause]
treatment:
  column: fsh_dose
  control: [150]
  arms: {225 IU: [225], 300 IU: [300]}
  probability: 0.33333
  ordered: true
outcome: {column: oocytes_retrieved}
adverse_events:
  - {column: ohss, name: OHSS, max_added_risk: 0.025}
labels:
  age_years: {name: age, unit: years}
  amh_ng_ml: {name: AMH, unit: ng/ml}
  antral_follicle_count: {name: antral follicle count}
  bmi_kg_m2: {name: BMI, unit: kg/m²}
  pcos: {name: PCOS}
  infertility_cause: {name: cause of infertility}
  oocytes_retrieved: {name: oocytes retrieved}
  fsh_dose: {name: FSH dose, levels: {150: 150 IU}}
