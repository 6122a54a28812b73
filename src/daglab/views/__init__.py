"""Run record -> text, pictures and explanations. Nothing here imports Airflow."""
