# A simulated IVF trial: who should get 300 IU of FSH a day instead of 150, for more oocytes,
# while adding at most 3 cases of ovarian hyperstimulation syndrome (OHSS) per 100 patients?
data: data/ivf.csv
output: results/ivf
id: patient
covariates: [age_years, amh_ng_ml, antral_follicle_count, bmi_kg_m2, pcos, infertility_cause]
treatment: {column: fsh_dose, treated: [high], control: [standard], probability: 0.5}
outcome: {column: oocytes_retrieved}
adverse_events:
  - {column: ohss, name: OHSS, max_added_risk: 0.03}
