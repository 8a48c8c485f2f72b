# A simulated IVF trial: who should get 300 IU of FSH a day instead of 150, for more oocytes,
# while adding at most 3 cases of ovarian hyperstimulation syndrome (OHSS) per 100 patients?
title: A higher dose of FSH in IVF (simulated)
data: data/ivf.csv
output: results/ivf
id: patient
covariates: [age_years, amh_ng_ml, antral_follicle_count, bmi_kg_m2, pcos, infertility_cause]
treatment: {column: fsh_dose, treated: [high], control: [standard], probability: 0.5}
outcome: {column: oocytes_retrieved}
adverse_events:
  - {column: ohss, name: OHSS, max_added_risk: 0.03}
labels:
  age_years: {name: age, unit: years}
  amh_ng_ml: {name: AMH, unit: ng/ml}
  antral_follicle_count: {name: antral follicle count}
  bmi_kg_m2: {name: BMI, unit: kg/m²}
  pcos: {name: PCOS}
  infertility_cause: {name: cause of infertility}
  oocytes_retrieved: {name: oocytes retrieved}
  fsh_dose: {name: FSH dose, levels: {standard: standard dose, high: high dose}}
