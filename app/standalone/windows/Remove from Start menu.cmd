@echo off
rem Undoes "Add to Start menu".
reg delete "HKCU\Software\Classes\.shapebm" /f >nul 2>&1
reg delete "HKCU\Software\Classes\ShapeBM.Document" /f >nul 2>&1
del "%APPDATA%\Microsoft\Windows\Start Menu\Programs\ShapeBM.lnk" >nul 2>&1
echo ShapeBM is no longer in the Start menu.
pause
